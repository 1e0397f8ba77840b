#include "plan/wake.h"

#include "plan/inside.h"
#include "plan/reducers.h"

void skf_plan_rest(skf_plan *plan)
{
    skf_driver_close(&plan->driver);
    if (plan->side)
        plan->side->rest(plan);
    skf_release(plan->problem.context, &plan->awake_reserved);
}

bool skf_plan_has_lanes(const skf_plan *plan, skf_way way)
{
    return plan->problem.group.by_node && plan->driver.reducers[way]->through_host;
}

skf_status skf_plan_wake(skf_plan *plan)
{
    skf_problem *p = &plan->problem;
    if (plan->driver.problem)
        return skf_ok();
    skf_stage(p->context, "sort");
    const skf_status status = plan->side->wake(plan);
    if (status.code != SKF_OK) {
        skf_plan_rest(plan);
        return status;
    }

    skf_plan_info *info = &plan->info;
    info->backend = p->gpu ? skf_gpu_get_info(p->gpu)->backend : SKF_BACKEND_CPU;
    info->reduce = plan->driver.modes[SKF_TO_IMAGE];
    info->predict_reduce = plan->driver.modes[SKF_FROM_IMAGE];
    info->inter_node = skf_team_inter_node(p->context->team);
    /* NCCL serves the whole team's reductions, and its all-to-all between nodes. A team of leaders has the
     * ring. */
    const bool team_sums = info->reduce == SKF_REDUCE_RING || p->group.leaders == p->context->team;
    if (info->inter_node == SKF_INTER_NODE_NCCL &&
        !(skf_plan_has_lanes(plan, SKF_TO_IMAGE) || (team_sums && p->context->layout->nodes > 1)))
        info->inter_node = SKF_INTER_NODE_RING;
    return skf_ok();
}

skf_status skf_plan_end_call(skf_plan *plan, int64_t sent_before, skf_status status)
{
    skf_stage(plan->problem.context, NULL);
    plan->info.bytes_between_nodes += skf_bytes_sent(plan->problem.context) - sent_before;
    return status;
}
