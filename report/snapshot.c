#include "report/snapshot.h"

// Other threads may add rows between measuring a snapshot and taking it.
#define SPARE_ROOM 4096

static struct reading reading_of_row(const struct ledger *ledger, const struct row *row) {
    struct row still = *row;
    return (struct reading){row_flops(&still), still.calls, still.timed_calls,
                            row_nanoseconds(&still), ledger_ref_of(ledger, row)};
}

static struct reading reading_of_visits(const struct ledger *ledger, const struct visits *visits) {
    return (struct reading){.calls = visits->count,
                            .nanoseconds = visits_nanoseconds(visits),
                            .part = ledger_ref_of(ledger, visits)};
}

struct writer {
    const struct ledger *ledger;
    char *room;
    size_t size;
    size_t used;
};

static void put(struct writer *writer, struct reading reading) {
    if (!reading.calls && !reading.flops)
        return;
    if (writer->used + sizeof reading <= writer->size)
        memcpy(writer->room + writer->used, &reading, sizeof reading);
    writer->used += sizeof reading;
}

static void put_counts(const struct site *site, void *data) {
    struct writer *writer = data;
    put(writer, reading_of_row(writer->ledger, &site->other));
    FOR_EACH_SHAPE(shape, writer->ledger, site) {
        put(writer, reading_of_row(writer->ledger, &shape->row));
    }
}

static void put_site(const struct entry *entry, void *writer) {
    put_counts(site_of_entry(entry), writer);
}

size_t snapshot_write(const struct ledger *ledger, struct coverage coverage, void *room,
                      size_t size) {
    struct snapshot head = {coverage, clock_now(), ledger->event_count, 0};
    struct writer writer = {ledger, room, size, sizeof head};
    visit_sites(ledger, coverage, put_site, &writer);
    LEDGER_FOR_EACH(struct entry, entry, ledger, LIST_VISITS) {
        if (covers_process(ledger, coverage, ((const struct visits_key *)entry->key)->process))
            put(&writer, reading_of_visits(ledger, entry_data(entry)));
    }
    visit_siteless(ledger, coverage, put_counts, &writer);
    head.count = (writer.used - sizeof head) / sizeof(struct reading);
    if (size >= sizeof head)
        memcpy(room, &head, sizeof head);
    return writer.used;
}

const struct snapshot *snapshot_take(struct arena *arena, const struct ledger *ledger,
                                     struct coverage coverage) {
    void *room = NULL;
    for (size_t size = 0, needed; (needed = snapshot_write(ledger, coverage, room, size)) > size;) {
        size = needed + SPARE_ROOM;
        if (!(room = arena_allocate(arena, size)))
            break;
    }
    return room;
}

static struct reading *change_of(struct reader *reader, ledger_ref part) {
    bool created;
    return map_get(reader->arena, &reader->changes, &part, sizeof part, sizeof(struct reading),
                   &created);
}

// A refund or a better estimate of time can make a counter fall.
#define SUBTRACT(from, amount) ((from) -= (amount) < (from) ? (amount) : (from))

void reader_init(struct reader *reader, struct arena *arena, const struct ledger *ledger,
                 const struct span *span) {
    *reader = (struct reader){.ledger = ledger, .span = span, .arena = arena};
    for (size_t i = 0; span && i < span->end->count; i++) {
        struct reading *change = change_of(reader, span->end->readings[i].part);
        if (change)
            *change = span->end->readings[i];
    }
    for (size_t i = 0; span && span->start && i < span->start->count; i++) {
        const struct reading *before = &span->start->readings[i];
        struct reading *change = change_of(reader, before->part);
        if (!change)
            break;
        SUBTRACT(change->flops, before->flops);
        SUBTRACT(change->calls, before->calls);
        SUBTRACT(change->timed_calls, before->timed_calls);
        SUBTRACT(change->nanoseconds, before->nanoseconds);
    }
}

bool reader_covers(const struct reader *reader, ledger_ref process) {
    return !reader->span || covers_process(reader->ledger, reader->span->end->coverage, process);
}

static struct reading read_change(struct reader *reader, const void *part) {
    const struct reading *change = change_of(reader, ledger_ref_of(reader->ledger, part));
    return change ? *change : (struct reading){0};
}

struct reading read_row(struct reader *reader, const struct row *row) {
    return reader->span ? read_change(reader, row) : reading_of_row(reader->ledger, row);
}

struct reading read_visits(struct reader *reader, const struct visits *visits) {
    return reader->span ? read_change(reader, visits) : reading_of_visits(reader->ledger, visits);
}
