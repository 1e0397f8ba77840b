/* The PCI address of an OpenCL device whose driver answers only AMD's question. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "gpu/opencl/driver.c" /* NOLINT(bugprone-suspicious-include) */

static cl_int answer_as_amd(cl_device_id device, cl_device_info name, size_t bytes, void *answer,
                            size_t *given)
{
    (void)device, (void)given;
    static const unsigned char topology[24] = {CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD, [21] = 0xc3, 0x1f, 2};
    if (name != CL_DEVICE_TOPOLOGY_AMD || bytes != sizeof topology)
        return CL_INVALID_VALUE;
    memcpy(answer, topology, bytes);
    return CL_SUCCESS;
}

static void a_device_is_known_by_its_address(void **state)
{
    (void)state;
    skf_opencl opencl = {.api.clGetDeviceInfo = answer_as_amd};
    skf_gpu_candidates found = {0};
    const char *address = "0000:c3:1f.2";
    add_candidate(&opencl, NULL, &found);
    skf_gpu_add_candidate(&found, address, strlen(address), address);
    assert_int_equal(found.devices[0].identity, found.devices[1].identity);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_device_is_known_by_its_address)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
