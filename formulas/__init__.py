"""The routine tables, as the build reads them."""
