"""troupe-arrow-reader on pyarrow, since a wheel cannot link whichever Arrow its user has.

It is a process of its own, and follows learning/data/arrow/protocol.hpp as apps/arrow_reader does.
pyarrow decodes the files, and libtroupe.so gives their values the meaning that a frame's have.
"""
