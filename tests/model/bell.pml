/* Arming a bell and waking its watch, with store buffering.
 *
 * It follows lib/wake/bell.c and lib/reader/watch.c. Each side has one word that it stores to, and
 * the store waits in a buffer until a fence, a system call or any later moment. There is no tick, so
 * a lost wake leaves the watch asleep for ever, which Spin reports as an invalid end state.
 *
 * Variants that must hold: FUTEX EVENTFD
 * Variants that must fail: FUTEX+NO_WRITER_FENCE FUTEX+NO_WATCH_FENCE FUTEX+NO_SECOND_LOOK
 * Variants that must fail: EVENTFD+NO_WRITER_FENCE EVENTFD+NO_WATCH_FENCE EVENTFD+NO_SECOND_LOOK
 * Variants that must fail: EVENTFD+LATE_DRAIN FUTEX+NO_DISARM
 */
#define COMMITS 3

byte generation, buffered_generation;
bool armed, buffered_arming;
bool asleep, readable;
byte armings, rings; /* only for the assertion */

active proctype memory()
{
end:
    do
    :: d_step { buffered_generation -> generation = buffered_generation; buffered_generation = 0 }
    :: d_step { buffered_arming -> armed = true; buffered_arming = false }
    od
}

active proctype writer()
{
    byte commit;
    for (commit : 1 .. COMMITS) {
        buffered_generation = commit;
#ifndef NO_WRITER_FENCE
        !buffered_generation;
#endif
        if
        :: armed ->
           !buffered_generation; /* the compare-and-swap is a fence too */
#ifndef NO_DISARM
           armed = false;
#endif
           d_step { asleep = false; readable = true; rings++; assert(rings <= armings) } /* P7 */
        :: else
        fi
    }
}

active proctype watch()
{
    byte seen;
    do
    :: seen == COMMITS -> break
    :: else ->
        if
        :: generation != seen -> seen = generation
        :: else ->
#ifndef LATE_DRAIN
           readable = false;
#endif
           d_step { buffered_arming = true; armings++ };
#ifndef NO_WATCH_FENCE
           !buffered_arming;
#endif
           if
#ifndef NO_SECOND_LOOK
           :: generation != seen
#endif
           :: else ->
              !buffered_arming; /* a system call */
#ifdef FUTEX
              asleep = armed;
              !asleep
#else
#ifdef LATE_DRAIN
              readable = false;
#endif
              readable
#endif
           fi
        fi
    od
}
