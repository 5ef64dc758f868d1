#include "report/collect/snapshot.h"

static struct reading reading_of_row(const struct ledger *ledger, const struct row *row) {
    struct row still = *row;
    return (struct reading){.flops = row_flops(&still),
                            .calls = still.calls,
                            .timed_calls = still.timed_calls,
                            .nanoseconds = row_nanoseconds(&still),
                            .part = ledger_ref_of(ledger, row)};
}

static struct reading reading_of_visits(const struct ledger *ledger, const struct visits *visits) {
    return (struct reading){.calls = visits->count,
                            .nanoseconds = visits_nanoseconds(visits),
                            .part = ledger_ref_of(ledger, visits),
                            .kind = PART_VISITS};
}

struct writer {
    const struct ledger *ledger;
    struct snapshot *snapshot;
    size_t room; // for so many readings
    size_t count;
    ledger_ref site;
    bool is_final;
};

static void put(struct writer *writer, struct reading reading) {
    reading.site = writer->site;
    reading.is_final = writer->is_final;
    if (writer->count < writer->room)
        writer->snapshot->readings[writer->count] = reading;
    writer->count++;
}

static void put_row(struct writer *writer, const struct row *row) {
    if (row->calls || row->extra)
        put(writer, reading_of_row(writer->ledger, row));
}

static void put_counts(const struct site *site, void *data) {
    struct writer *writer = data;
    put_row(writer, &site->other);
    FOR_EACH_SHAPE(shape, writer->ledger, site) {
        put_row(writer, &shape->row);
    }
}

static void put_process(struct writer *writer, struct coverage coverage,
                        const struct entry *process) {
    const struct ledger *ledger = writer->ledger;
    const struct process_counts *counts = entry_data(process);
    if (!covers_process(ledger, coverage, ledger_ref_of(ledger, process)))
        return;
    writer->is_final = process_has_ended(ledger, process);
    put(writer, (struct reading){.part = ledger_ref_of(ledger, process), .kind = PART_PROCESS});
    FOR_EACH_OF_PROCESS(visits, ledger, counts->last_visits) {
        put(writer, reading_of_visits(ledger, entry_data(visits)));
    }
    FOR_EACH_OF_PROCESS(site, ledger, counts->last_site) {
        uint32_t strand = context_of_site(ledger, (const struct site_key *)site->key).strand;
        if (coverage.strand && strand != coverage.strand)
            continue;
        writer->site = ledger_ref_of(ledger, site);
        put_counts(site_of_entry(site), writer);
    }
    writer->site = 0;
    writer->is_final = false;
}

size_t snapshot_write(const struct ledger *ledger, struct coverage coverage,
                      const struct snapshot *start, void *room, size_t size) {
    struct snapshot head = {coverage, clock_now(), ledger->event_count,
                            ledger->lists[LIST_PROCESSES], 0};
    struct writer writer = {.ledger = ledger, .snapshot = room};
    if (size >= sizeof head)
        writer.room = (size - sizeof head) / sizeof(struct reading);
    const struct entry *process = ledger_at(ledger, head.newest_process);
    if (start) {
        for (; process && ledger_ref_of(ledger, process) > start->newest_process;
             process = ledger_previous(ledger, process))
            put_process(&writer, coverage, process);
        for (size_t i = 0; i < start->count; i++)
            if (start->readings[i].kind == PART_PROCESS && !start->readings[i].is_final)
                put_process(&writer, coverage, ledger_at(ledger, start->readings[i].part));
    } else {
        for (; process; process = process_skip_ended(ledger, process))
            if (!process_has_ended(ledger, process))
                put_process(&writer, coverage, process);
    }
    visit_siteless(ledger, coverage, put_counts, &writer);
    head.count = writer.count;
    if (size >= sizeof head)
        *writer.snapshot = head;
    return sizeof head + writer.count * sizeof(struct reading);
}

const struct snapshot *snapshot_take(struct arena *arena, const struct ledger *ledger,
                                     struct coverage coverage) {
    static const struct snapshot start_of_run;
    void *room = NULL;
    for (size_t size = 0, needed;
         (needed = snapshot_write(ledger, coverage, &start_of_run, room, size)) > size;) {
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
        change->flops = less(change->flops, before->flops);
        change->calls = less(change->calls, before->calls);
        change->timed_calls = less(change->timed_calls, before->timed_calls);
        change->nanoseconds = less(change->nanoseconds, before->nanoseconds);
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
