#pragma once
#include <stdio.h>

/* Reads every number in the stream into an array that the caller frees. */
double *read_numbers(FILE *stream, size_t *count);
