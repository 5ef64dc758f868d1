ledger_sources = files(
  'budget.c',
  'events.c',
  'ledger.c',
  'members.c',
  'notices.c',
  'processes.c',
  'records.c',
  'regions.c',
  'scopes.c',
  'supply.c',
  'threads.c',
  'timeline.c',
)
