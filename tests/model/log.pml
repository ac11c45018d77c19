/* The log, a writer that can die before any store, its successor, and a feed that can be lapped,
 * under sequential consistency.
 *
 * It follows lib/owner/append.c, commit.h and recover.c, and lib/feed/feed.c. The bus has one key.
 * A commit is its generation and one or two words of value, so a later lap starts its commits
 * inside old values. A short commit can go to the log first, as a small put does. A value is 0 in
 * some commits, and in the others it spells the next generation. commit.pml has the cell's own
 * protocol, and here a cell is two stores. Marks and seeking are left to tests/weak.
 *
 * Variants that must hold: FEED
 * Variants that must fail: NO_FLOOR LATE_FLOOR NO_CLEARING LATE_CLEARING EARLY_COMMIT_POINT
 * Variants that must fail: NO_CHECK_OF_COPY NO_CHECK_OF_ZERO NO_FINISH NO_REDO
 */
#define COMMITS 4
#define SIZE 8
#define PART 2
#define WORD(position) words[(position) % SIZE]
#define PART_END(position) (((position) / PART + 1) * PART)
#define LONG 64 /* in a commit's first value word: it has a second */
#define LENGTH(word) ((word) >= LONG -> 3 : 2)

byte words[SIZE], floor, newest, generation;
byte cell[2], head; /* the value of generation g is in cell g % 2, and `head` is the newest g */

/* Only the assertions use these. */
byte truth[COMMITS + 2]; /* the first value word of each generation that has been committed */
byte committed;

#define STORE(assignment) \
    if :: d_step { assignment } :: d_step { deaths < 2 -> deaths++ }; goto take_over fi

#define RAISE_FLOOR \
    if :: PART_END(end + LENGTH(value)) > floor + SIZE -> \
          STORE(floor = PART_END(end + LENGTH(value)) - SIZE) \
       :: else fi
#define CLEAR_NEXT STORE(WORD(end + LENGTH(value)) = 0)
#define COMMIT_POINT STORE(WORD(end) = last + 1; committed = last + 1; truth[committed] = value)
#define FILL_CELL(g) STORE(cell[(g) % 2] = value); STORE(head = g)

active proctype writer()
{
    byte deaths, end, start, last, value;
    bool logs_first;

take_over:
    atomic {
        end = newest; start = newest; last = generation; value = 0; logs_first = false;
        do
        :: WORD(end) && end < newest + SIZE ->
#ifdef NO_FINISH
           if :: WORD(end) > generation -> break :: else fi;
#endif
           last = WORD(end); start = end; end = end + LENGTH(WORD(end + 1))
        :: else -> break
        od
    }
    if
#ifndef NO_REDO
    :: head < last -> value = WORD(start + 1); FILL_CELL(last)
#endif
    :: head > last -> STORE(head = last)
    :: else
    fi;

shown:
    STORE(generation = last);
    STORE(newest = start);
    /* Whatever a feed can have been given is on the bus. */
    assert(generation == committed && head == committed && cell[head % 2] == truth[head]);
    if :: last == COMMITS -> goto done :: else fi;

    atomic {
        if
        :: value = last + 2; logs_first = true
        :: value = 0; logs_first = true
        :: value = LONG; logs_first = false
        fi
    }
    if :: !logs_first -> FILL_CELL(last + 1) :: else fi;
#if !defined(NO_FLOOR) && !defined(LATE_FLOOR)
    RAISE_FLOOR;
#endif
#if !defined(NO_CLEARING) && !defined(LATE_CLEARING)
    CLEAR_NEXT;
#endif
#ifdef EARLY_COMMIT_POINT
    COMMIT_POINT;
#endif
    STORE(WORD(end + 1) = value);
    if :: value >= LONG -> STORE(WORD(end + 2) = value) :: else fi;
#ifdef LATE_FLOOR
    RAISE_FLOOR;
#endif
#ifndef EARLY_COMMIT_POINT
    COMMIT_POINT;
#endif
#ifdef LATE_CLEARING
    CLEAR_NEXT;
#endif
    if :: logs_first -> FILL_CELL(last + 1) :: else fi;
    d_step { start = end; end = end + LENGTH(value); last++; value = 0; logs_first = false }
    goto shown;
done:
    skip
}

active proctype feed()
{
    byte position, had, due, found, first, second;
    do
    :: atomic { due = committed; found = WORD(position) }
       if
       :: found -> first = WORD(position + 1); second = (first >= LONG -> WORD(position + 2) : first)
       :: else
       fi;
       atomic {
           if
#if defined(NO_CHECK_OF_COPY)
           :: floor > position && found != had + 1 -> goto lapped
#elif defined(NO_CHECK_OF_ZERO)
           :: floor > position && found -> goto lapped
#else
           :: floor > position -> goto lapped
#endif
           :: else
           fi;
           if
           :: !found -> assert(due == had) /* "nothing new" is true */
           :: else ->
              /* Each commit is whole, and comes once and in order. One that the feed has had can
               * come first, but only right after a gap. */
              assert(found <= committed && found <= had + 1);
              assert(first == truth[found] && second == first);
              had = (found > had -> found : had);
              position = position + LENGTH(first)
           fi;
           due = 0; found = 0; first = 0; second = 0;
           goto next
       }
lapped:
       /* A gap, up to the present. The feed waits until that includes its last commit. */
       atomic { position = newest; due = 0; found = 0; first = 0; second = 0 }
       d_step { generation >= had -> had = generation }
next:  skip
    od
}
