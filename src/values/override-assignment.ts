import { isJsonObject, valueAt, type Json, type JsonObject } from '../formats/json.ts';

// Helm's own limits, except the last: it lets lists nest without end.
const LARGEST_INDEX = 65_536;
const MOST_DOTS = 30;
const MOST_STEPS = 100;

const NO_VALUE = 'a name has no "=" after it. A comma in a value starts a new name unless it is written as "\\,"';
const CLASH = 'it treats as a map or a list what another override sets to something else';

/**
 * Applies a line in the grammar of Helm's `--set-string`: `a.b[0].c=text,d={x,y}`, with backslash escapes.
 * Errors quote nothing of the line.
 */
export function assign(values: JsonObject, line: string): void {
  const text = new Cursor(line);
  while (!text.done) assignMember(values, text, { dots: 0, steps: 0 });
}

interface Depth {
  dots: number;
  steps: number;
}

/** False when the line ended where a name or value was due. Helm then drops the list items it was about to add. */
function assignMember(map: JsonObject, text: Cursor, { dots, steps }: Depth): boolean {
  const { word: name, stop } = text.readUntil('=[,.');
  if (stop === undefined && name === '') return false;
  if (stop === undefined || stop === ',') throw new Error(NO_VALUE);
  if (stop === '=') {
    const hasValue = !text.done;
    setMember(map, name, readValue(text));
    return hasValue;
  }
  if (stop === '[') {
    const list = valueAt(map, [name]) ?? [];
    if (!Array.isArray(list)) throw new Error(CLASH);
    setMember(map, name, list);
    return assignItem(list, text, { dots, steps: steps + 1 });
  }
  if (dots >= MOST_DOTS) throw new Error(`the key nests deeper than ${MOST_DOTS} levels`);
  const inner = valueAt(map, [name]) ?? {};
  if (!isJsonObject(inner)) throw new Error(CLASH);
  const complete = assignMember(inner, text, { dots: dots + 1, steps: steps + 1 });
  if (Object.keys(inner).length > 0) setMember(map, name, inner);
  else if (complete) throw new Error('the key has an empty name in it');
  return complete;
}

function assignItem(list: Json[], text: Cursor, { dots, steps }: Depth): boolean {
  if (steps > MOST_STEPS) throw new Error(`the key nests deeper than ${MOST_STEPS} levels`);
  const index = readIndex(text);
  const { word, stop } = text.readUntil('[.=');
  if (word !== '') throw new Error('a list index must be followed by ".", "[" or the value');
  if (stop === undefined) return false;

  let item = list[index];
  if (stop === '=') {
    item = readValue(text);
  } else if (stop === '[') {
    item ??= [];
    if (!Array.isArray(item)) throw new Error(CLASH);
    if (!assignItem(item, text, { dots, steps: steps + 1 })) return false;
  } else {
    if (!isJsonObject(item)) item = {};
    if (index < list.length) list[index] = item;
    if (!assignMember(item, text, { dots, steps: steps + 1 })) return false;
  }
  while (list.length < index) list.push(null);
  list[index] = item;
  return true;
}

function readIndex(text: Cursor): number {
  const { word, stop } = text.readUntil(']');
  if (stop === undefined || !/^(\+?\d+|-0+)$/.test(word) || Number(word) > LARGEST_INDEX) {
    throw new Error(`a list index must be a number from 0 to ${LARGEST_INDEX} in square brackets`);
  }
  return Math.abs(Number(word));
}

function readValue(text: Cursor): string | string[] {
  if (!text.skip('{')) return text.readUntil(',').word;
  const items: string[] = [];
  for (;;) {
    const { word, stop } = text.readUntil(',}');
    if (stop === undefined) throw new Error('a value that starts with "{" is a list and must end with "}"');
    items.push(word);
    if (stop === '}') break;
  }
  text.skip(',');
  return items;
}

/** Plain assignment would take `__proto__` for the prototype. */
function setMember(map: JsonObject, name: string, value: Json): void {
  if (name !== '') Object.defineProperty(map, name, { value, enumerable: true, writable: true, configurable: true });
}

class Cursor {
  private position = 0;

  constructor(private readonly text: string) {}

  get done(): boolean {
    return this.position >= this.text.length;
  }

  skip(character: string): boolean {
    const found = this.text[this.position] === character;
    if (found) this.position++;
    return found;
  }

  /** Reads past the first of those characters that is not escaped, or to the end. */
  readUntil(stops: string): { word: string; stop?: string } {
    let word = '';
    while (!this.done) {
      const character = this.text.charAt(this.position++);
      if (stops.includes(character)) return { word, stop: character };
      word += character === '\\' ? this.text.charAt(this.position++) : character;
    }
    return { word };
  }
}
