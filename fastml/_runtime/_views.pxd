cdef extern from *:
    """
    #define FASTML_START_OF(view) ((void*)(view).data)
    """
    # Where a memory view starts. For one that may be empty, `&view[0]` fails a checked build.
    void* start_of "FASTML_START_OF"(...) noexcept nogil
