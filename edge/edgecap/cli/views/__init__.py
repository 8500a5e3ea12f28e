"""What people read: plain lines, subtitles, and the live views of `listen` and `watch`."""
