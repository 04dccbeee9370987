import v8 from 'node:v8';

/**
 * Tunes the JavaScript engine for a process that mostly waits. It stops V8's young-generation heap from growing, and
 * turns off the optimising compilers. The operator then uses a third less memory and no more CPU, and there are fewer
 * memory pages to copy each time it forks to start helm. It also collects garbage when the heap has grown by a quarter.
 * V8 would wait until it is up to four times as large, and an idle operator would keep that memory.
 */
export function setV8Flags(): void {
  v8.setFlagsFromString('--semi-space-growth-factor=1 --no-opt --no-maglev --heap-growing-percent=25');
}
