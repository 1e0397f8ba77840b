/* The flag protocol of numa/flag.c, roll.c and ring.c, for the Spin model checker.
 *
 * Three seats make three reductions in a row, of any kinds. Spin looks, in every interleaving, for a deadlock
 * and for a read of anything that is not yet written or is already overwritten. A sleep has no timeout here,
 * so a lost wake-up is a deadlock. Memory is sequentially consistent: ThreadSanitizer checks the orders.
 *
 * Each of the macros BROKEN_* puts one mistake in, which the check must find. */

#define SEATS 3
#define SLOTS 2
#define PIECES 3
#define CALLS 3
#define PRESENT(seat) (SLOTS + seat) /* the flags are the slots' turns, then these */

mtype = { in_notes, in_private, in_window };
mtype kind[CALLS];

byte value[SLOTS + SEATS], sleepers[SLOTS + SEATS];
bool asleep[SEATS];
byte asleep_on[SEATS], asleep_for[SEATS];

/* Data is the number of the call that wrote it, from 1. */
byte note[2 * SEATS], input[SEATS], result[PIECES];
byte slot_piece[SLOTS], slot_inputs[SLOTS];

inline post(flag, to)
{
    value[flag] = to;
    if
    :: sleepers[flag] > 0 ->
        atomic { /* FUTEX_WAKE_BITSET */
            for (each : 0 .. SEATS - 1) {
                if
                :: asleep[each] && asleep_on[each] == flag && asleep_for[each] == to -> asleep[each] = false
                :: else
                fi
            }
            each = 0
        }
    :: else
    fi
}

/* Spinning changes nothing, so it is left out. */
inline await(flag, wanted)
{
    do
    :: value[flag] >= wanted -> break
    :: else ->
#ifdef BROKEN_LOST_WAKE_UP
        found = value[flag];
        atomic { /* FUTEX_WAIT_BITSET, before the poster can know */
            asleep[me] = found < wanted && value[flag] == found;
            asleep_on[me] = flag;
            asleep_for[me] = wanted
        }
        sleepers[flag]++;
#else
        sleepers[flag]++;
        found = value[flag];
        atomic { /* FUTEX_WAIT_BITSET */
            asleep[me] = found < wanted && value[flag] == found;
            asleep_on[me] = flag;
            asleep_for[me] = wanted;
            found = 0
        }
#endif
        atomic { !asleep[me] -> asleep_on[me] = 0; asleep_for[me] = 0; sleepers[flag]-- }
    od
}

#ifdef BROKEN_ONE_NOTE
#define NOTE(seat) note[seat]
#else
#define NOTE(seat) note[2 * seat + rolls % 2]
#endif

inline roll_call()
{
    atomic { rolls++; NOTE(me) = call }
    post(PRESENT(me), rolls);
    for (other : 0 .. SEATS - 1) {
        await(PRESENT(other), rolls)
    }
}

inline check_all(condition)
{
    atomic {
        for (each : 0 .. SEATS - 1) {
            assert(condition)
        }
        each = 0
    }
}

/* Each seat adds its own input to the slot, from the seat after the root round to the root. */
inline add_private()
{
    await(slot, turn[slot] + hop);
#ifdef BROKEN_EARLY_POST
    post(slot, turn[slot] + hop + 1);
#endif
    atomic {
        if
        :: hop == 0 -> slot_piece[slot] = piece; slot_inputs[slot] = 0
        :: else -> assert(slot_piece[slot] == piece && slot_inputs[slot] == hop)
        fi;
        slot_inputs[slot]++;
        if
        :: me == root -> result[piece] = call
        :: else
        fi
    }
#ifndef BROKEN_EARLY_POST
    post(slot, turn[slot] + hop + 1);
#endif
    turn[slot] = turn[slot] + SEATS
}

/* One seat reads every input, and writes the root's result. */
inline add_window()
{
    if
    :: piece % SEATS == me ->
        await(slot, turn[slot]);
        check_all(input[each] == call);
        result[piece] = call;
        post(slot, turn[slot] + 1)
    :: else
    fi;
    turn[slot]++
}

proctype seat(byte me)
{
    byte call, rolls, root, hop, piece, slot, other, each, found;
    byte turn[SLOTS];
    for (call : 1 .. CALLS) {
        atomic { input[me] = call; root = call % SEATS; hop = (me + 2 * SEATS - root - 1) % SEATS }
        roll_call();
        check_all(NOTE(each) == call);
        if
        :: kind[call - 1] == in_notes
        :: else ->
            for (piece : 0 .. PIECES - 1) {
                slot = piece % SLOTS;
                if
                :: kind[call - 1] == in_private -> add_private()
                :: else -> add_window()
                fi
            }
#ifndef BROKEN_EARLY_LEAVE
            if
            :: kind[call - 1] == in_window -> roll_call()
            :: else
            fi;
#endif
            for (piece : 0 .. PIECES - 1) {
                assert(me != root || result[piece] == call)
            }
        fi
    }
}

init
{
    byte call;
    atomic {
        for (call : 0 .. CALLS - 1) {
            if
            :: kind[call] = in_notes
            :: kind[call] = in_private
            :: kind[call] = in_window
            fi
        }
        run seat(0);
        run seat(1);
        run seat(2)
    }
}
