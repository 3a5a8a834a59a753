"""The columns that name subjects and give times: finding them, and reading them."""
