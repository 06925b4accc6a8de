"""The MCP server: tools and prompts, which translate calls for the services."""
