"""A model as a Python program that rebuilds it.

`program` joins one style (`helper_style`, `array_api_styles`) with the `weights`; `code` lays it
out.
"""
