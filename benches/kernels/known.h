// With -DANCHOR, nvcc is told what the first line of each kernel's file tells ptxt.
#ifdef ANCHOR
#define KNOWN(name, value) name = value
#define BLOCK(axis, value) value
#else
#define KNOWN(name, value)
#define BLOCK(axis, value) blockDim.axis
#endif
