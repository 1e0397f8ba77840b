/* Runs the kernel checker, and insists that it covered the instruction set named as argument, if any.
 * It needs no test library, so that it can be built for another processor. */
#include <string.h>

#include <skyfold/check.h>

typedef struct tally {
    const char *wanted;
    int seen;
} tally;

static void print_check(void *context, const skf_kernel_check *check)
{
    tally *t = context;
    t->seen += t->wanted && strcmp(check->simd, t->wanted) == 0;
    printf("%-7s %-10s %-7s error %.1e of %.1e allowed\n", check->simd, check->kernel, check->precision,
           check->error, check->tolerance);
}

int main(int argc, char **argv)
{
    tally t = {.wanted = argc > 1 ? argv[1] : NULL};
    const skf_status status = skf_check_kernels(print_check, &t);
    if (status.code != SKF_OK)
        fprintf(stderr, "%s\n", status.message);
    else if (t.wanted && t.seen == 0)
        fprintf(stderr, "no %s kernel ran\n", t.wanted);
    else
        return 0;
    return 1;
}
