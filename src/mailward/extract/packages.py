"""Office documents that are zip archives of XML."""

import posixpath
from io import BytesIO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from mailward.extract.result import MAX_UNPACKED_BYTES, locked, too_demanding


class Package:
    def __init__(self, data: bytes) -> None:
        self._archive = ZipFile(BytesIO(data))
        entries = self._archive.infolist()
        if any(entry.flag_bits & 1 for entry in entries):
            raise locked()
        if sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
            raise too_demanding()
        self.names = frozenset(self._archive.namelist())

    def read(self, name: str) -> bytes:
        return self._archive.read(name)

    def xml(self, name: str) -> Element:
        parser = ElementTree.XMLParser(target=_WithoutEntities())
        return ElementTree.fromstring(self.read(name), parser)

    def optional_xml(self, name: str) -> Element:
        return self.xml(name) if name in self.names else Element("absent")

    def relationships(self, name: str) -> dict[str, str]:
        """Return the parts that a part refers to, by the id of each reference."""
        folder, base = posixpath.split(name)
        targets = {
            each.get("Id", ""): posixpath.join("/", folder, each.get("Target", ""))
            for each in self.optional_xml(f"{folder}/_rels/{base}.rels")
        }
        return {key: posixpath.normpath(path).lstrip("/") for key, path in targets.items()}


class _WithoutEntities(ElementTree.TreeBuilder):
    def doctype(self, name: str, pubid: str, system: str) -> None:
        raise ValueError("Office writes no document type, and one could define entity bombs")


def tag_of(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def attribute(element: Element | None, name: str) -> str:
    """Return an attribute in any namespace, since Office's strict format has its own."""
    attributes = element.items() if element is not None else ()
    return next((value for key, value in attributes if key.endswith(f"}}{name}")), "")


def table_cell(text: str) -> str:
    return f" {' '.join(text.split())} |"
