# cython: language_level=3, wraparound=False, binding=False, auto_pickle=False
"""The compiled forms, as one module so that it loads at once."""

cimport cython
from cpython cimport array as arrays
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.object cimport PyObject
from cpython.tuple cimport PyTuple_GetItem, PyTuple_GetSlice
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy, memmove, memset, strlen

import array

cdef enum:
    # Of the names of fields, tags and attributes.
    NAMES_KEPT = 1024
    LONGEST_NAME_KEPT = 32

cdef uint32_t FACTOR = 0x9E3779B1
cdef unsigned char[256] LOWER = list(bytes(range(256)).lower())


cdef inline unsigned char *octets_of(bytes data) noexcept:
    return <unsigned char *>PyBytes_AS_STRING(data)


cdef inline Py_ssize_t place_of_name(const unsigned char *name, Py_ssize_t size) noexcept:
    cdef uint32_t number = 0
    cdef Py_ssize_t at
    for at in range(size):
        number = 31 * number + name[at]
    return (number * FACTOR >> 16) % NAMES_KEPT


include "text.pxi"
include "header.pxi"
include "html.pxi"
include "weights.pxi"
