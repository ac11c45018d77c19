/* Arming a bell and waking its watch, with store buffering.
 *
 * It follows lib/wake/bell.c and lib/reader/watch.c. Each side has one word that it stores to, and
 * the store waits in a buffer until a fence, a system call or any later moment. There is no tick, so
 * a lost wake leaves the watch asleep for ever, which Spin reports as an invalid end state.
 *
 * Some commits are of other keys. After a sleep the watch passes over those that its bell rules out,
 * as sb_watch_quiet_place() does, and must never pass over one of its own. The note's position is
 * left to tests/weak.
 *
 * Variants that must hold: FUTEX EVENTFD
 * Variants that must fail: FUTEX+NO_WRITER_FENCE FUTEX+NO_WATCH_FENCE FUTEX+NO_SECOND_LOOK
 * Variants that must fail: EVENTFD+NO_WRITER_FENCE EVENTFD+NO_WATCH_FENCE EVENTFD+NO_SECOND_LOOK
 * Variants that must fail: EVENTFD+LATE_DRAIN FUTEX+NO_DISARM
 * Variants that must fail: FUTEX+IGNORED_NOTE EVENTFD+IGNORED_NOTE EVENTFD+TRUSTED_NEWEST
 */
#define COMMITS 4

byte generation, buffered_generation;
bool armed, buffered_arming;
byte note; /* the last commit that found the bell armed */
bool asleep, readable;
bool is_watched[COMMITS + 1];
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
        if :: is_watched[commit] = true :: commit < COMMITS fi;
        buffered_generation = commit;
#ifndef NO_WRITER_FENCE
        !buffered_generation;
#endif
        if
        :: is_watched[commit] && armed ->
           note = commit;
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
    byte seen, quiet;
    bool has_asked;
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
              !asleep;
#else
#ifdef LATE_DRAIN
              readable = false;
#endif
              if
              :: !has_asked -> has_asked = true /* its caller asks before the descriptor is readable */
              :: true -> readable
              fi;
#endif
              quiet = generation;
#ifdef TRUSTED_NEWEST
              quiet++;
#endif
#ifndef IGNORED_NOTE
              if :: !armed -> quiet = (note < quiet -> note : quiet) :: else fi;
#endif
              d_step {
                  do
                  :: seen + 1 < quiet -> seen++; assert(!is_watched[seen])
                  :: else -> break
                  od;
                  quiet = 0
              }
           fi
        fi
    od
}
