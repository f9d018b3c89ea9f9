compression:
  implementations: [zlib, bz2, lzma]
  recipes: [prose, numbers]
  seeds: [1, 2, 3]
  kilobytes: 64
