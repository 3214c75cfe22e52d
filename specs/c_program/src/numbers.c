#include "numbers.h"

#include <stdlib.h>

double *read_numbers(FILE *stream, size_t *count) {
    double *numbers = NULL, next;
    size_t capacity = 0;
    for (*count = 0; fscanf(stream, "%lf", &next) == 1; ++*count) {
        if (*count == capacity) {
            capacity = 2 * capacity + 1;
            numbers = realloc(numbers, capacity * sizeof *numbers);
            if (!numbers) abort();
        }
        numbers[*count] = next;
    }
    return numbers;
}
