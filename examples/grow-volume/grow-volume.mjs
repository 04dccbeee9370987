// A values function that grows a volume when it is nearly full. docs/customising.md explains it.
import { json } from 'node:stream/consumers';
import { parseArgs } from 'node:util';

const MIB = 2 ** 20;
const UNITS = { '': 1, k: 1e3, M: 1e6, G: 1e9, T: 1e12, Ki: 2 ** 10, Mi: MIB, Gi: 2 ** 30, Ti: 2 ** 40 };
const NEARLY_FULL = 0.8;
const GROWTH = 1.5;

const { values: flags } = parseArgs({
  options: {
    'max-size': { type: 'string', default: '100Gi' },
    'cooldown-seconds': { type: 'string', default: '21600' },
  },
});

function bytesOf(quantity) {
  const [, amount, unit] = /^([\d.]+)(\w*)$/.exec(quantity) ?? [];
  if (!(amount * UNITS[unit] >= 0)) throw new Error(`cannot read the size ${quantity}`);
  return amount * UNITS[unit];
}

const { values, related, previous } = await json(process.stdin);
const usedBytes = Number(related.find(({ kind }) => kind === 'ConfigMap')?.data?.usedBytes ?? 0);
const claim = related.find(({ kind }) => kind === 'PersistentVolumeClaim');

// A volume cannot shrink. The claim still knows its size if the last answer was lost with the resource.
const sizes = [values.storage.size, previous?.state?.grownTo, claim?.spec.resources.requests.storage];
const size = sizes.filter(Boolean).reduce((largest, each) => (bytesOf(each) > bytesOf(largest) ? each : largest));
const grownMib = Math.floor(Math.min(bytesOf(size) * GROWTH, bytesOf(flags['max-size'])) / MIB);

const answer = { values: { storage: { size } }, state: previous?.state };
if (usedBytes > bytesOf(size) * NEARLY_FULL && grownMib * MIB > bytesOf(size)) {
  // Cloud providers limit how often a disk may be resized.
  const secondsLeft = flags['cooldown-seconds'] - (Date.now() - (previous?.state?.grownAt ?? 0)) / 1000;
  if (secondsLeft <= 0)
    Object.assign(answer, {
      values: { storage: { size: `${grownMib}Mi` } },
      state: { grownAt: Date.now(), grownTo: `${grownMib}Mi` },
    });
  // The volume may still be too full after the cooldown, even if the reading stays the same.
  answer.resyncAfterSeconds = Math.max(1, Math.ceil(secondsLeft > 0 ? secondsLeft : flags['cooldown-seconds']));
}
console.log(JSON.stringify(answer));
