"""The optional abilities of a provider, by which tools are listed and calls refused."""

from enum import Enum, auto


class Feature(Enum):
    """What a provider can do beyond searching and reading."""

    ATTACHMENTS = auto()  # FileReader
    HISTORY = auto()  # History
    CREATE_DRAFT = auto()
    REPLACE_DRAFT = auto()
    DELETE_DRAFT = auto()
    RELABEL = auto()  # relabel, but for TRASH and SPAM; also save_label of a new, plain label
    TRASH = auto()  # relabel with TRASH and SPAM
    EDIT_LABEL = auto()  # save_label with a colour, or of an existing label
    FILTERS = auto()  # filters, create_filter
    DELETE_FILTER = auto()
    DELETE_FOREVER = auto()  # delete_messages, delete_label
    SEND = auto()  # a Sender comes with it
