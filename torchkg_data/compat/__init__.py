"""Other libraries' interfaces, as thin layers over this package."""
