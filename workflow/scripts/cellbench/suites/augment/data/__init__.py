"""From a folder, an archive or the sample to a manifest of whole files.

Each family has one module here, with:

    Sample(settings)                      a Source of generated files
    inspect(path, settings)               the file's Facts, by content; or raises UnusableFile
    write_picture(pixels, stem, context)  stores the gate's pixels without loss, as an ImageFile
"""
