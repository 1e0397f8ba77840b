#include "network.h"

#include "combine.h"

skf_status skf_network_open(skf_network *network, skf_inter_node name, const skf_inter_node_method *method,
                            void *context)
{
    if (network->siblings != MPI_COMM_NULL)
        SKF_TRY(method->open(network->siblings, network->shape->slot_bytes, network->shape->depth, &context));
    network->methods[name] = method;
    network->states[name] = context;
    return skf_ok();
}

void skf_network_close(skf_network *network, skf_inter_node name)
{
    if (network->methods[name] && network->siblings != MPI_COMM_NULL)
        network->methods[name]->close(network->states[name]);
    network->methods[name] = NULL;
}

skf_status skf_network_use(skf_network *network, skf_inter_node name)
{
    if (!network->methods[name])
        return skf_fail(SKF_ERROR_UNAVAILABLE,
                        "NCCL between nodes needs Skyfold's CUDA back end; 'mpi' and 'ring' work without it");
    network->used = name;
    network->busy = 0;
    return network->status = skf_ok();
}

void skf_network_start(skf_network *network, int tag, const skf_transfer *transfer)
{
    const skf_inter_node_method *method = network->methods[network->used];
    if (network->status.code != SKF_OK)
        return;
    network->status = method->start(network->states[network->used], tag, transfer);
    network->busy |= UINT32_C(1) << tag;
    if (!method->bytes_sent)
        network->bytes_sent += transfer->count * (int64_t)skf_type_size(transfer->type);
}

void skf_network_swap(skf_network *network, const skf_swap *swap)
{
    if (network->status.code != SKF_OK)
        return;
    network->methods[network->used]->swap(network->states[network->used], swap);
    network->busy = 1;
}

uint32_t skf_network_poll(skf_network *network)
{
    if (network->status.code == SKF_OK && network->busy != 0) {
        network->busy = 0;
        network->status =
            network->methods[network->used]->poll(network->states[network->used], &network->busy);
    }
    return network->status.code == SKF_OK ? network->busy : 0;
}

int64_t skf_network_bytes_sent(const skf_network *network)
{
    int64_t bytes = network->bytes_sent;
    for (int name = 0; name <= SKF_INTER_NODE_NCCL && network->siblings != MPI_COMM_NULL; name++)
        if (network->methods[name] && network->methods[name]->bytes_sent)
            bytes += network->methods[name]->bytes_sent(network->states[name]);
    return bytes;
}
