"""The MCP face: tools and prompts that translate calls for the desk."""
