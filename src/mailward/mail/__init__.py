"""Mail as pure data: types, MIME to text, addresses, composing. No I/O."""
