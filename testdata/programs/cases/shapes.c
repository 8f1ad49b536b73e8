/* The library of shapes.h or, with CALLER, a program that prints what its functions return. */
#include "shapes.h"

#include <stdarg.h>
#include <stdio.h>

#ifdef CALLER
#define CALL(type, field)                                                                    \
  {                                                                                          \
    type value = {0};                                                                        \
    value.field = 3;                                                                         \
    printf(#type " %g %g\n", (double)early_##type(value, 2, 4).field,                        \
           (double)late_##type(1, 2, 3, 4, 5, 1, 2, 3, 4, 5, 6, 7, value, 2, 2).field);      \
  }

int main(void) {
  EACH_SHAPE(CALL)
  int stored;
  shape_store(&stored, 7);
  printf("%g %d %d %Lg\n", shape_narrow(-1, 65535, 0.5, 1), stored, shape_sum(2, 20, 22), shape_wide(1.5));
  printf("%g\n", shape_unprototyped(3, 0.5, 40L));
}
#else
#define DEFINE(type, field)                                                                                                            \
  type early_##type(type value, int add, double scale) { return value.field = (value.field + add) * scale, value; }                   \
  type late_##type(long a, long b, long c, long d, long e, double f, double g, double h, double i, double j, double k, double l,      \
                   type value, int add, double scale) {                                                                                \
    return value.field = (value.field + add) * scale + a + b + c + d + e + f + g + h + i + j + k + l, value;                           \
  }
EACH_SHAPE(DEFINE)

float shape_narrow(int8_t a, uint16_t b, float c, _Bool d) { return a + b + c + d; }
double shape_unprototyped(int a, double b, long c) { return a * b + c; }
void shape_store(int *where, int what) { *where = what; }
long double shape_wide(long double value) { return 2 * value; }

int shape_sum(int count, ...) {
  va_list values;
  va_start(values, count);
  int sum = 0;
  while (count--) sum += va_arg(values, int);
  va_end(values);
  return sum;
}
#endif
