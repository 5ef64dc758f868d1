// The hosts of a job often share a folder, and may all be given one name for their profiles.
#include "report/publish/publish.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/output.h"
#include "base/system.h"

#define LOCK_PATIENCE (5 * SECOND)
// The job is said well before the sites.
#define LONGEST_HEAD 32768

static const char JOB[] = "\n  \"job\": {";
static const char RANK[] = "\"rank\": ";

// Saving replaces the file, so the lock counts only while the name still leads to it. Where locks
// do not work, two hosts that end at the same moment may still collide.
static int open_locked(const char *path) {
    for (uint64_t start = clock_now();; sleep_for(MILLISECOND)) {
        int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        struct stat named;
        bool is_taken = file >= 0 && flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
        if (file < 0 || clock_now() - start > LOCK_PATIENCE ||
            (!is_taken && path_status(path, &named) && named.st_ino == file_id_of(file).inode))
            return file;
        close(file);
    }
}

// Both were written by format_json(), so they are alike up to the first rank's number.
static bool holds_other_ranks(const char *saved, const char *own) {
    own = strstr(own, JOB);
    saved = strstr(saved, JOB);
    const char *number = own && saved ? strstr(own, RANK) : NULL;
    if (!number)
        return false;
    size_t job_length = (size_t)(number - own) + strlen(RANK);
    return strncmp(saved, own, job_length) == 0 &&
           strncmp(saved + job_length, own + job_length, strcspn(own + job_length, ",") + 1) != 0;
}

int part_save(const struct text *json, const struct profile_job *job, const char **path) {
    const struct profile_rank *lowest = job->ranks.items[0];
    const char *dot = strrchr(base_name(*path) + 1, '.') ?: *path + strlen(*path);
    struct text own_path = {.arena = json->arena};
    struct text saved = {.arena = json->arena};
    text_format(&own_path, "%.*s.rank%u%s", (int)(dot - *path), *path, lowest->number, dot);
    int file = open_locked(*path);
    if (file < 0)
        return errno;
    text_read(&saved, file, LONGEST_HEAD);
    if (holds_other_ranks(text_string(&saved), text_string(json)))
        *path = text_string(&own_path);
    else
        unlink(text_string(&own_path)); // an earlier launch's, which this one replaces
    int error = text_save(json, *path);
    if (error && !saved.length)
        unlink(*path);
    close(file);
    return error;
}
