/* A library's header, for gen. Each function returns its argument changed, after others that use up registers. */
#pragma once

#include <stdint.h>

typedef struct { float re, im; } __attribute__((aligned(8))) complex_floats;
typedef struct { double re, im; } __attribute__((aligned(16))) complex_doubles;
typedef struct { float x, y, z; } three_floats;
typedef struct { double weight; int id; } double_and_int;
typedef struct { int id; float weight; double total; } mixed_words;
typedef union { float real; int whole; } either;
typedef struct __attribute__((packed)) { char tag; float value; } unaligned;
typedef struct { float only; } __attribute__((aligned(16))) half_padding;
typedef struct { unsigned low : 4, high : 20; float value; } bits;
typedef struct { char bytes[3]; } tiny;
typedef struct { double values[40]; } __attribute__((aligned(32))) large;
#pragma pack(push, 2)
typedef struct { short tag; double value; } by_pragma;
#pragma pack(pop)

#define EACH_SHAPE(X)                                                                                                  \
  X(complex_floats, im) X(complex_doubles, im) X(three_floats, z) X(double_and_int, id) X(mixed_words, weight)        \
  X(either, real) X(unaligned, value) X(half_padding, only) X(bits, value) X(tiny, bytes[2]) X(large, values[39])     \
  X(by_pragma, value)

#define DECLARE(type, field)                             \
  type early_##type(type value, int add, double scale); \
  type late_##type(long, long, long, long, long, double, double, double, double, double, double, double, type value, int add, double scale);
EACH_SHAPE(DECLARE)

float shape_narrow(int8_t a, uint16_t b, float c, _Bool d);
double shape_unprototyped();
void shape_store(int *where, int what);
int shape_sum(int count, ...);
long double shape_wide(long double value);
