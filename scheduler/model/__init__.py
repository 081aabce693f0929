"""The objects that decisions are made about, as frozen values."""
