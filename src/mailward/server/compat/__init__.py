"""Other products' tool sets, translated onto the services. `cli/dropins.py` starts them."""
