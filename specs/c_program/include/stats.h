#pragma once
#include <stddef.h>

double mean(const double *numbers, size_t count);

/* Sorts the numbers in place. */
double median(double *numbers, size_t count);
