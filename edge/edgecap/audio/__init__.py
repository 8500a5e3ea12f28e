"""Sound as samples: files, cameras, microphones, arrays and resampling."""
