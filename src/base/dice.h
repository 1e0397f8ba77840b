/* Random numbers that depend on a seed and a purpose alone, never on which thread draws them. */
#ifndef SKF_BASE_DICE_H
#define SKF_BASE_DICE_H

#include <math.h>
#include <stdint.h>

typedef struct skf_dice {
    uint64_t state;
} skf_dice;

/* SplitMix64 (Steele, Lea and Flood 2014). */
static inline uint64_t skf_dice_bits(skf_dice *dice)
{
    uint64_t bits = dice->state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* An independent sequence for each `purpose`. */
static inline skf_dice skf_dice_for(skf_dice parent, int64_t purpose)
{
    skf_dice child = {skf_dice_bits(&parent) ^ (uint64_t)purpose};
    return (skf_dice){skf_dice_bits(&child)};
}

/* Between 0 and 1, and never either. */
static inline float skf_dice_uniform(skf_dice *dice)
{
    return ((float)(skf_dice_bits(dice) >> 41) + 0.5F) * 0x1p-23F;
}

/* Two independent standard normal values (Box and Muller). */
static inline void skf_dice_normals(skf_dice *dice, float pair[2])
{
    const float modulus = sqrtf(-2 * logf(skf_dice_uniform(dice)));
    const float angle = (float)(2 * M_PI) * skf_dice_uniform(dice);
    pair[0] = modulus * cosf(angle);
    pair[1] = modulus * sinf(angle);
}

#endif
