#include <stdlib.h>

#include "numbers.h"
#include "stats.h"

int main(void) {
    size_t count;
    double *numbers = read_numbers(stdin, &count);
    printf("count %zu\n", count);
    if (count > 0) {
        printf("mean %.2f\n", mean(numbers, count));
        printf("median %.2f\n", median(numbers, count));
    }
    free(numbers);
    return 0;
}
