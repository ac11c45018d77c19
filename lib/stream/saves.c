#include "stream/saves.h"

#include <unistd.h>

enum { PAGE_BYTES = 4096 };

enum kind {
    NO_HEAD,
    SAVE = 0x65766153, /* "Save" */
    SEAL = 0x6c616553, /* "Seal" */
};

struct head {
    uint64_t kind;
    uint64_t size; /* of the records */
    uint64_t records_checksum;
    uint64_t checksum;
};

/* The seed and the offset keep a value that looks like a head from passing for one. */
static uint64_t checksum_of(const struct head *head, uint64_t seed, uint64_t offset)
{
    return sb_checksum(head, offsetof(struct head, checksum), seed + offset);
}

static int write_at(int fd, const uint8_t *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t part = pwrite(fd, data + done, size - done, (off_t)(offset + done));
        if (part < 0)
            return -1;
        done += (size_t)part;
    }
    return 0;
}

int sb_save_begin(struct sb_buffer *save)
{
    save->size = 0;
    return sb_buffer_extend(save, sizeof(struct head)) ? 0 : -ENOMEM;
}

/* So that a save which has filled the disk does not keep it full. */
static void take_back(const struct sb_saves *saves)
{
    int cause = errno;
    if (ftruncate(saves->fd, (off_t)saves->offset) == 0)
        sb_saves_seal(saves);
    errno = cause;
}

int sb_saves_append(struct sb_saves *saves, struct sb_buffer *save)
{
    struct head head = {SAVE, save->size - sizeof head};
    head.records_checksum = sb_checksum(save->data + sizeof head, head.size, saves->seed);
    head.checksum = checksum_of(&head, saves->seed, saves->offset);
    memcpy(save->data, &head, sizeof head);
    static const uint8_t zeros[SB_SECTOR];
    if (sb_buffer_append(save, zeros, sb_round_up(save->size, SB_SECTOR) - save->size) < 0) {
        errno = ENOMEM;
        return -1;
    }
    if (write_at(saves->fd, save->data, save->size, saves->offset) < 0 ||
        fdatasync(saves->fd) < 0) {
        take_back(saves);
        return -1;
    }
    saves->offset += save->size;
    return 0;
}

static struct head seal_of(const struct sb_saves *saves)
{
    struct head head = {SEAL};
    head.checksum = checksum_of(&head, saves->seed, saves->offset);
    return head;
}

/* Zeros fill its page. Most saves then leave the file's size as it is, and their sync is a quarter
 * quicker. */
void sb_saves_seal(const struct sb_saves *saves)
{
    uint8_t page[PAGE_BYTES] = {0};
    struct head seal = seal_of(saves);
    memcpy(page, &seal, sizeof seal);
    write_at(saves->fd, page, PAGE_BYTES - saves->offset % PAGE_BYTES, saves->offset);
}

bool sb_saves_are_sealed(const struct sb_saves *saves)
{
    struct head seal = seal_of(saves);
    struct head found;
    return pread(saves->fd, &found, sizeof found, (off_t)saves->offset) == sizeof found &&
           memcmp(&found, &seal, sizeof seal) == 0;
}

static bool matches(uint64_t stored, uint64_t expected)
{
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    if (!stored)
        return true;
#endif
    return stored == expected;
}

/* Reads the start of the next sector. Its kind is NO_HEAD unless that is a valid head. */
static int read_head(struct sb_archive *archive, struct head *head)
{
    uint8_t padding[SB_SECTOR];
    uint64_t start = sb_round_up(archive->offset, SB_SECTOR);
    int r = sb_archive_get(archive, padding, (size_t)(start - archive->offset));
    if (r < 0)
        return r;
    r = sb_archive_get(archive, head, sizeof *head);
    if (r < 0)
        return r;
    if ((head->kind != SAVE && head->kind != SEAL) ||
        !matches(head->checksum, checksum_of(head, archive->checksum, start)))
        head->kind = NO_HEAD;
    return 0;
}

static int judge_flaw(struct sb_archive *archive, uint64_t start)
{
    for (struct head head = {NO_HEAD}; head.kind == NO_HEAD;) {
        int r = read_head(archive, &head);
        if (r < 0)
            return r;
    }
    return sb_fail(EBADMSG, "%s is damaged: the data from byte %" PRIu64 " fail their checksum",
                   archive->path, start);
}

int sb_saves_read(struct sb_archive *archive, struct sb_records *records)
{
    uint64_t start = sb_round_up(archive->offset, SB_SECTOR);
    struct head head;
    int r = read_head(archive, &head);
    if (r < 0 || head.kind == SEAL)
        return r;
    if (head.kind == NO_HEAD)
        return judge_flaw(archive, start);
    struct sb_buffer *body = &archive->frame;
    body->size = 0;
    r = sb_archive_get_more(archive, head.size);
    if (r < 0)
        return r;
    if (!matches(head.records_checksum, sb_checksum(body->data, body->size, archive->checksum)))
        return judge_flaw(archive, start);
    *records = sb_records_in(body);
    return 1;
}
