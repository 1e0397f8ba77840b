/* What the system and the process's control groups allow. */
#ifndef NUMA_QUOTA_H
#define NUMA_QUOTA_H

/* CPUs' worth of time: a container given 2 still sees every core of its host. Infinite without a limit. */
double skf_quota_cpus(void);

/* Bytes that could be committed now without meeting the out-of-memory killer. Infinite if unknown. */
double skf_quota_memory(void);

#endif
