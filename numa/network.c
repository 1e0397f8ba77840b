#include "network.h"

#include <stdlib.h>

#include "combine.h"

typedef struct channel {
    const skf_inter_node_method *method; /* NULL while closed */
    void *state;
} channel;

struct skf_network {
    const skf_shape *shape;
    MPI_Comm siblings;
    channel channels[SKF_INTER_NODE_NCCL + 1];
    const channel *used;
    uint32_t busy;
    int64_t bytes_sent; /* but for what open methods count themselves */
    skf_status status;
};

skf_network *skf_network_create(const skf_shape *shape, MPI_Comm siblings)
{
    skf_network *network = malloc(sizeof *network);
    if (network)
        *network = (skf_network){.shape = shape, .siblings = siblings};
    return network;
}

void skf_network_destroy(skf_network *network)
{
    if (!network)
        return;
    for (int name = 0; name <= SKF_INTER_NODE_NCCL; name++)
        skf_network_close(network, name);
    free(network);
}

skf_status skf_network_open(skf_network *network, skf_inter_node name, const skf_inter_node_method *method,
                            void *context)
{
    void *state = context;
    if (network->siblings != MPI_COMM_NULL)
        SKF_TRY(method->open(network->siblings, network->shape->slot_bytes, network->shape->depth, &state));
    network->channels[name] = (channel){method, state};
    return skf_ok();
}

static bool has_state(const skf_network *network, const channel *way)
{
    return way->method && network->siblings != MPI_COMM_NULL;
}

void skf_network_close(skf_network *network, skf_inter_node name)
{
    channel *way = &network->channels[name];
    if (has_state(network, way))
        way->method->close(way->state);
    *way = (channel){0};
}

bool skf_network_is_open(const skf_network *network, skf_inter_node name)
{
    return network->channels[name].method != NULL;
}

void skf_network_use(skf_network *network, skf_inter_node name)
{
    network->used = &network->channels[name];
    network->status.code = SKF_OK;
    network->busy = 0;
}

void skf_network_start(skf_network *network, int ticket, const skf_transfer *transfer)
{
    if (network->status.code != SKF_OK)
        return;
    network->status = network->used->method->start(network->used->state, ticket, transfer);
    network->busy |= UINT32_C(1) << ticket;
    if (!network->used->method->bytes_sent)
        network->bytes_sent += transfer->count * (int64_t)skf_type_size(transfer->type);
}

uint32_t skf_network_poll(skf_network *network)
{
    if (network->status.code == SKF_OK && network->busy != 0) {
        network->busy = 0;
        network->status = network->used->method->poll(network->used->state, &network->busy);
    }
    return network->status.code == SKF_OK ? network->busy : 0;
}

skf_status skf_network_status(const skf_network *network)
{
    return network->status.code == SKF_OK ? skf_ok() : network->status;
}

int64_t skf_network_bytes_sent(const skf_network *network)
{
    int64_t bytes = network->bytes_sent;
    for (int name = 0; name <= SKF_INTER_NODE_NCCL; name++) {
        const channel *way = &network->channels[name];
        if (has_state(network, way) && way->method->bytes_sent)
            bytes += way->method->bytes_sent(way->state);
    }
    return bytes;
}
