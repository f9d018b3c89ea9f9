"""One module for each decoder. Each gives 8-bit RGB as it is stored, whatever EXIF says.

A decoder takes a path or the encoded bytes. `cellbench code` prints these functions as they are.
"""
