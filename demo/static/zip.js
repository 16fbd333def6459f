// A ZIP writer for files that are already compressed: it stores them as they are (APPNOTE 6.3, without ZIP64).

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0xedb88320 : 0);
  return value;
});

function computeCrc32(bytes) {
  let crc = -1;
  for (let index = 0; index < bytes.length; index++) crc = (crc >>> 8) ^ CRC_TABLE[(crc ^ bytes[index]) & 255];
  return ~crc;
}

/** Return a Blob of an archive of the File objects `files`, which must total less than 4 GB. */
async function createZip(files) {
  const [VERSION, UTF8_FLAG] = [20, 0x800];
  const encodeWords = (...words) => Uint8Array.from(words.flatMap((word) => [word, word >>> 8]));
  const splitLong = (value) => [value & 0xffff, value >>> 16];
  const now = new Date();
  const time = (now.getHours() << 11) | (now.getMinutes() << 5);
  const date = ((now.getFullYear() - 1980) << 9) | ((now.getMonth() + 1) << 5) | now.getDate();
  const [entries, directory] = [[], []];
  let offset = 0;
  for (const file of files) {
    const name = new TextEncoder().encode(file.name);
    const crc = computeCrc32(new Uint8Array(await file.arrayBuffer()));
    const fields = [VERSION, UTF8_FLAG, 0, time, date, ...[crc, file.size, file.size].flatMap(splitLong), name.length, 0];
    entries.push(new Blob([encodeWords(0x4b50, 0x0403, ...fields), name, file]));
    directory.push(encodeWords(0x4b50, 0x0201, VERSION, ...fields, 0, 0, 0, 0, 0, ...splitLong(offset)), name);
    offset += entries.at(-1).size;
  }
  const end = encodeWords(0x4b50, 0x0605, 0, 0, files.length, files.length, ...[new Blob(directory).size, offset].flatMap(splitLong), 0);
  return new Blob([...entries, ...directory, end], { type: "application/zip" });
}
