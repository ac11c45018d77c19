/* Commit, read, snapshot and takeover, under sequential consistency.
 *
 * It follows lib/region/cell.h, lib/owner/commit.c and lib/owner/recover.c: two slots of depth
 * two, values of two words, and a writer that can abort, and can die before any store. Of the
 * log it has only the last commit, which a successor finishes; log.pml has the rest. It leaves out
 * the directory, which tests/faults covers by single-stepping the real code.
 *
 * Variants that must hold: READ SNAPSHOT
 * Variants that must fail: READ+NO_RECHECK READ+NO_PENDING READ+LATE_GENERATION READ+IN_PLACE
 * Variants that must fail: READ+NO_ROLLBACK READ+WIPE_FIRST SNAPSHOT+LATE_HEAD SNAPSHOT+NEWEST
 * Variants that must fail: SNAPSHOT+NO_REDO SNAPSHOT+EARLY_SHOW
 */
#define FRAMES 3
#define NEWEST_COMMITTED 100
#ifdef IN_PLACE
#define CELL(slot, version) cells[slot]
#else
#define CELL(slot, version) cells[2 * (slot) + (version) % 2]
#endif

typedef Cell { byte stamp, version, low, high };
Cell cells[4];
byte head[2], generation;
byte logged, logged_value; /* the log's last generation, and its value for slot 0 */

/* Only the assertions use these. */
byte truth[2 * (FRAMES + 2)]; /* each slot's value at each generation */
bool moved;                   /* the writer has stored since the reader's try began */

#define STORE(assignment) \
    if :: d_step { assignment; moved = true } \
       :: d_step { deaths < 2 -> deaths++ }; goto take_over fi

#define COMMIT_POINT \
    STORE(logged++; logged_value = frame; truth[2 * logged] = frame; \
          truth[2 * logged + 1] = (last -> frame : truth[2 * logged - 1]))

#define FILL(slot, value) \
    STORE(CELL(slot, version[slot] + 1).stamp = 0); \
    STORE(CELL(slot, version[slot] + 1).version = version[slot] + 1); \
    STORE(CELL(slot, version[slot] + 1).low = value); \
    STORE(CELL(slot, version[slot] + 1).high = value)

#ifdef NO_PENDING
#define PENDING 0
#else
#define PENDING 1
#endif

/* The cell of a put that is in the log already. */
#define FILL_FROM_LOG \
    FILL(0, logged_value); \
    version[0]++; \
    STORE(CELL(0, version[0]).stamp = 2 * logged + PENDING); \
    STORE(head[0] = version[0])

proctype writer()
{
    byte deaths, frame = 1, last, s, version[2];

take_over:
    atomic {
        for (s : 0 .. 1) {
            version[s] = head[s] - (CELL(s, head[s]).stamp / 2 > logged -> 1 : 0)
        }
        last = 0
    }
#ifndef NO_REDO
    if :: CELL(0, version[0]).stamp / 2 < logged -> FILL_FROM_LOG :: else fi;
#endif
    STORE(generation = logged);
    for (s : 0 .. 1) {
#ifndef NO_ROLLBACK
#ifdef WIPE_FIRST
        if :: head[s] != version[s] -> STORE(CELL(s, head[s]).stamp = 0) :: else fi;
#endif
        STORE(head[s] = version[s]);
        if :: CELL(s, version[s] + 1).stamp / 2 > generation ->
              STORE(CELL(s, version[s] + 1).stamp = 0)
           :: else fi;
#endif
        STORE(CELL(s, version[s]).stamp = CELL(s, version[s]).stamp / 2 * 2)
    }

    do
    :: frame > FRAMES -> break
    :: atomic { frame <= FRAMES -> frame++; last = 0 } /* one small put */
        COMMIT_POINT;
#ifdef EARLY_SHOW
        STORE(generation = logged);
#endif
        FILL_FROM_LOG;
        STORE(generation = logged);
        STORE(CELL(0, version[0]).stamp = 2 * generation)
    :: atomic { frame <= FRAMES -> frame++; select (last : 0 .. 1) }
        for (s : 0 .. last) {
            FILL(s, frame)
        }
        if
        :: skip /* abort */
        :: for (s : 0 .. last) {
               version[s]++;
               STORE(CELL(s, version[s]).stamp = 2 * (generation + 1) + PENDING);
#ifndef LATE_HEAD
               STORE(head[s] = version[s])
#endif
           }
           COMMIT_POINT;
           STORE(generation = logged);
           for (s : 0 .. last) {
#ifdef LATE_HEAD
               STORE(head[s] = version[s]);
#endif
               STORE(CELL(s, version[s]).stamp = 2 * generation)
           }
        fi
    od
}

/* One try at the newest version at or below `limit`. Leaves `found` false if it lost a race. */
inline try_read(slot, limit)
{
    atomic { moved = false; found = false; version = head[slot]; older = 1 };
    do
    :: atomic { stamp = CELL(slot, version).stamp; at = limit };
#ifndef LATE_GENERATION
       if :: stamp % 2 && at == NEWEST_COMMITTED -> at = generation :: else fi;
#endif
       if
       :: atomic { stamp == 0 || CELL(slot, version).version != version -> break }
       :: else ->
          if
          :: atomic { stamp / 2 > at && older -> version--; older-- }
          :: atomic { stamp / 2 > at && !older -> break }
          :: else ->
             low = CELL(slot, version).low;
             high = CELL(slot, version).high;
#ifdef LATE_GENERATION
             at = (stamp % 2 -> generation : at);
#endif
#ifdef NO_RECHECK
             found = true;
#else
             found = CELL(slot, version).stamp / 2 == stamp / 2;
#endif
             if :: atomic { stamp / 2 > at && older -> found = false; version--; older-- }
                :: else -> break fi
          fi
       fi
    od;
    /* P1: the value is whole, and was committed. */
    assert(!found || low == high && stamp / 2 <= generation && low == truth[stamp / 2 * 2 + slot])
}

proctype reader()
{
    byte version, stamp, at, low, high, older, seen, wanted, s, copy[2], copied[2];
    bool found, lost;
    do
    ::
#ifdef READ
        try_read(0, NEWEST_COMMITTED);
        d_step {
            assert(found || moved);            /* P4: only a writer that runs can outrun a read */
            assert(!found || version >= seen); /* P1: versions never go back */
            seen = (found -> version : seen);
            version = 0; stamp = 0; at = 0; low = 0; high = 0; older = 0
        }
#else
        /* A round copies only the slots whose heads differ from the versions that it holds. */
        atomic { wanted = generation; lost = false };
        for (s : 0 .. 1) {
            if
            :: head[s] == copied[s]
            :: else ->
#ifdef NEWEST
               try_read(s, NEWEST_COMMITTED);
#else
               try_read(s, wanted);
#endif
               d_step {
                   lost = lost || !found; copy[s] = low; copied[s] = (found -> version : 0);
                   version = 0; stamp = 0; at = 0; low = 0; high = 0; older = 0
               }
            fi
        }
        /* P2 */
        assert(lost || copy[0] == truth[2 * wanted] && copy[1] == truth[2 * wanted + 1])
#endif
    od
}

init
{
    byte s;
    atomic {
        generation = 1; logged = 1;
        for (s : 0 .. 1) {
            head[s] = 1; truth[2 + s] = 1;
            CELL(s, 1).stamp = 2; CELL(s, 1).version = 1; CELL(s, 1).low = 1; CELL(s, 1).high = 1
        }
        run writer(); run reader()
    }
}
