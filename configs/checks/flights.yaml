# For the public set `flights`. Written from its dirty file and its description, without the clean file.
columns:
  sched_dep_time: &time {required: true, pattern: "[0-9]{1,2}:[0-9]{2} [ap]\\.m\\."}
  act_dep_time: *time
  sched_arr_time: *time
  act_arr_time: *time
business:
  a flight has one time: {key: flight, determines: [sched_dep_time, act_dep_time, sched_arr_time, act_arr_time]}
