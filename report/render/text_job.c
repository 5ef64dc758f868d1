// What the text report says of a job: which ranks it covers, and how evenly they worked.
#include "base/system.h"
#include "report/collect/ranks.h"
#include "report/model/ceiling.h"
#include "report/render/text_tables.h"

static bool has_utilisation(const struct profile_rank *rank) {
    return rank->nanoseconds_at_peak &&
           is_believable_share(rank->nanoseconds_at_peak, rank->wall_nanoseconds);
}

// A rank may use more than its share of the cores, but not more than the host has.
static bool is_above_peak(const struct profile *profile, const struct profile_rank *rank) {
    flops_t shares = rank->device ? 1 : profile->machine.ranks ?: 1;
    return !is_believable_share(rank->nanoseconds_at_peak, shares * rank->wall_nanoseconds);
}

static void add_utilisation(struct text *text, const struct profile_rank *rank) {
    text_format(text, "%s%s%%", rank->peak_is_estimate ? "~" : "",
                as_percent(rank->nanoseconds_at_peak, rank->wall_nanoseconds).text);
}

static void add_imbalance(struct text *out, const struct profile_rank *sum, struct list ranks) {
    const struct profile_rank *most = ranks.items[0];
    const struct profile_rank *least = most;
    LIST_FOR_EACH(struct profile_rank, rank, ranks) {
        most = rank->tally.flops > most->tally.flops ? rank : most;
        least = rank->tally.flops < least->tally.flops ? rank : least;
    }
    if (most->tally.flops == least->tally.flops) {
        text_add(out, "  No imbalance: every rank did the same FLOPs\n");
        return;
    }
    text_format(out, "  Imbalance: rank %u did %s%% of the mean FLOPs, and rank %u did %s%%\n",
                most->number,
                as_percent(flops_multiply(most->tally.flops, ranks.count), sum->tally.flops).text,
                least->number,
                as_percent(flops_multiply(least->tally.flops, ranks.count), sum->tally.flops).text);
}

void add_job_summary(struct text *out, const struct profile *profile) {
    const struct profile_job *job = &profile->job;
    const struct profile_budget *budget = &profile->budget;
    if (budget->name) {
        text_add_between(out, "  The budget '", budget->name, "");
        text_format(out, "' is shared: other runs had spent or leased %s of it\n",
                    as_scaled(budget->elsewhere, "FLOP").text);
    }
    if (!job->ranks.count)
        return;
    text_add(out, budget->has_limit && !budget->name ? "  The total and the budget cover "
                                                     : "  The total covers ");
    ranks_describe(out, profile);
    text_add_between(out, job->id ? ", in job " : "", job->id ?: "", "\n");
    if (job->launches > 1)
        text_format(
            out, "  Ranks are not compared, since they are of %u launches. Profile each alone.\n",
            job->launches);
    if (!ranks_are_of_one_launch(job))
        return;

    struct profile_rank sum = {0};
    bool has_rate = true;
    LIST_FOR_EACH(struct profile_rank, rank, job->ranks) {
        tally_add(&sum.tally, rank->tally);
        sum.wall_nanoseconds += rank->wall_nanoseconds;
        sum.nanoseconds_at_peak += rank->nanoseconds_at_peak;
        sum.peak_is_estimate |= rank->peak_is_estimate;
        has_rate &= !is_above_peak(profile, rank);
    }
    if (job->ranks.count < 2 || !sum.tally.flops || !profile->nanoseconds)
        return;
    flops_t rate = flops_multiply(sum.tally.flops, SECOND) / profile->nanoseconds;
    if (!has_rate)
        text_add(out, "  No rate over the run: a rank's would be above the peak");
    else
        text_format(out, "  %s over the run, %s for each rank", as_scaled(rate, "FLOP/s").text,
                    as_scaled(rate / job->ranks.count, "FLOP/s").text);
    if (has_rate && has_utilisation(&sum)) {
        text_add(out, ", which is ");
        add_utilisation(out, &sum);
        text_add(out, " of its device's peak");
    }
    text_add(out, "\n");
    add_imbalance(out, &sum, job->ranks);
}

void add_rank_table(struct text *out, const struct profile *profile,
                    const struct format_options *options) {
    enum { FLOPS, SHARE, RATE, OF_PEAK, RANK, DEVICE, HOST };
    static const struct column columns[] = {
        {"FLOPs", true, 0}, {"share", true, 3},   {"GFLOP/s", true, 1}, {"of peak", true, 2},
        {"rank", true, 0},  {"device", false, 4}, {"host", false, 0}};
    struct table table = TABLE_OF(out->arena, columns);
    struct list ranks = profile->job.ranks;
    size_t most = options->most_rows ? (options->most_rows + 1) / 2 : ranks.count;
    if (ranks.count < 2 || !profile->total.flops || profile->job.launches > 1)
        return;
    for (size_t i = 0; i < ranks.count && i < most; i++) {
        const struct profile_rank *rank = ranks.items[i];
        struct text *cells = table_add_row(&table);
        text_add(&cells[FLOPS], as_scaled(rank->tally.flops, "").text);
        text_format(&cells[SHARE], "%s%%",
                    as_percent(rank->tally.flops, profile->total.flops).text);
        text_add(&cells[RATE],
                 is_above_peak(profile, rank)
                     ? ABOVE_PEAK_MARK
                     : as_gigaflop_rate(rank->tally.flops, rank->wall_nanoseconds).text);
        if (has_utilisation(rank))
            add_utilisation(&cells[OF_PEAK], rank);
        text_add(&cells[RANK], as_integer(rank->number).text);
        text_add_printable(&cells[DEVICE], rank->device ?: "CPU");
        text_add_printable(&cells[HOST], rank->host ?: "");
    }
    if (most < ranks.count)
        text_format(&table_add_row(&table)[HOST], "%s more; see --all",
                    as_grouped(ranks.count - most).text);
    text_add(out, "\n");
    table_write(out, &table, &options->style);
}
