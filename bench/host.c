// One host of a simulated job: host LOG. It makes five calls a second, and logs a byte for each.
#include <fcntl.h>
#include <unistd.h>

#define LENGTH 500

double ddot_(const int *n, const double *x, const int *incx, const double *y, const int *incy);

int main(int argc, char **argv) {
    static const double x[LENGTH];
    int log = argc == 2 ? open(argv[1], O_WRONLY | O_APPEND) : -1;
    do
        ddot_(&(int){LENGTH}, x, &(int){1}, x, &(int){1});
    while (write(log, ".", 1) == 1 && usleep(200000) == 0);
    return 2;
}
