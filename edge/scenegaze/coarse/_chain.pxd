cdef enum:
    BINS = 32
    STATES = 96  # still, turning positive, turning negative; BINS of each
    REACH = 8  # the most bins that one step turns

cdef struct Tables:
    Py_ssize_t intervals, change_intervals, trees
    const float* interval_s
    const float* slip
    const float* turn
    const float* switch
    const float* start
    const float* change_interval_s
    const float* change
    const float* evidence_s
    const float* blur

cdef struct Frame:
    double t
    double origin  # in bins
    int roll  # bins that the origin jumped by on setting off
    int interval, steps  # the way here was `steps` steps of table `interval`
    bint walking, relative
    float evidence[STATES]  # the image, image change and setting-off factors
    float forward[STATES]

cdef struct Chain:
    Frame* frames  # the pending frames, oldest first
    Py_ssize_t pending, capacity
    Frame last
    bint started
    double walked_t


cdef Tables tables(model) except *
cdef bint push(const Tables* m, Chain* chain, double t, const double* velocity,
               const float* log_like, const float* more, int changed) noexcept nogil
cdef void pull(const Tables* m, Chain* chain, Py_ssize_t count) noexcept nogil
cdef void directions(const Tables* m, const Frame* f, float* p) noexcept nogil
cdef void summarise_one(const float* p, double origin, double* out) noexcept nogil
