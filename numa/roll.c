#include "roll.h"

skf_note *skf_roll_draft(skf_roll *roll)
{
    return &roll->desks[roll->seat].notes[(roll->call + 1) % 2];
}

void skf_roll_answer(skf_roll *roll)
{
    roll->heard = 0;
    skf_flag_post(&roll->desks[roll->seat].present, ++roll->call);
}

bool skf_roll_look(void *context, skf_obstacle *obstacle)
{
    skf_roll *roll = context;
    for (; roll->heard < roll->seats; roll->heard++) {
        skf_flag *present = &roll->desks[roll->heard].present;
        if (!skf_flag_reached(present, roll->call)) {
            obstacle->flag = present;
            obstacle->value = roll->call;
            return false;
        }
    }
    return true;
}

const skf_note *skf_roll_note(const skf_roll *roll, int seat)
{
    return &roll->desks[seat].notes[roll->call % 2];
}

bool skf_roll_unanimous(const skf_roll *roll)
{
    const uint64_t signature = skf_roll_note(roll, roll->seat)->signature;
    for (int seat = 0; seat < roll->seats; seat++)
        if (skf_roll_note(roll, seat)->signature != signature)
            return false;
    return signature != 0;
}
