// The job's recoveries, the newest first.
import {asCount, asSeconds} from './format.js';
import {card, placeholder, table} from './parts.js';

export function recoveries(view) {
  const {job} = view.status;
  if (!job || job.recovery_log.length === 0)
    return null;
  const unlisted = job.recoveries - job.recovery_log.length;
  const age = each => `${asSeconds(Math.round(each.age_seconds))} ` +
                      (view.isLive ? 'ago' : 'before the end');
  return card('Recoveries', null,
    table([
      {title: 'When', cell: age},
      {title: 'From step', class: 'number', cell: each => asCount(each.from_step)},
      {title: 'Back to', class: 'number', cell: each => asCount(each.to_step)},
      {title: 'Cause', class: 'wide', cell: each => each.cause},
    ], [...job.recovery_log].reverse()),
    unlisted > 0 && placeholder(`And ${asCount(unlisted)} earlier.`));
}
