// Copying a folder from the browser's machine to the server.

import { post } from "./api.js";

const AT_ONCE = 2;
// Browsers give some cameras' formats no type.
const UNTYPED_PICTURE = /\.(hei[cf]|avif|jxl|dng|cr[23]|nef|arw|orf|raf|rw2|pef|srw)$/i;

function isPicture(file) {
  const isHidden = file.webkitRelativePath
    .split("/")
    .slice(1)
    .some((part) => part.startsWith("."));
  return !isHidden && (file.type.startsWith("image/") || UNTYPED_PICTURE.test(file.name));
}

/** Gives the number of pictures that were copied, and a `reason` for each that was not. */
export async function uploadFolder(files, progress, signal) {
  const pictures = files.filter(isPicture);
  const [pending, skipped] = [pictures.values(), []];
  let copied = 0;
  const work = async () => {
    for (const picture of pending) {
      if (signal.aborted) return;
      const name = picture.webkitRelativePath;
      try {
        await post("uploads", { name, picture }, signal);
        copied++;
      } catch (error) {
        if (!signal.aborted) skipped.push({ reason: `${name}: ${error.message}` });
      }
      progress(copied + skipped.length, pictures.length);
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return { copied, skipped };
}
