# Written by `evdeblur calibrate`; docs/calibration.md explains the keys.
# An event's time x time_scale + time_offset is its time on the frames' clock.
format_version: 2
flip_polarity: false
swap_xy: false
time_scale: 1.0
time_offset: -2400
exposure: null
timestamp: middle
homography: null
exposure_scale: 0.4
first_pixel: 0
stereo: false
threshold: null
hot_pixels: []
