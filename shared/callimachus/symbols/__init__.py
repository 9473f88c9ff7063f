"""The code of a checkout: what each file defines, calls and imports. Names are matched, and types are not resolved."""
