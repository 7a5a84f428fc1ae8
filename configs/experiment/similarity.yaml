# @package _global_
# Names within one edit and no other condition, under each index for edit distance.
defaults:
  - override /algorithm: [indexed]
  - override /rules: []

name: similarity
dataset:
  replica_records: null
cases:
  planned: {features: {name: [{levenshtein: name, max: 1}]}}
  deletion: {features: {name: [{levenshtein: name, max: 1, index: deletion}]}}
  partition: {features: {name: [{levenshtein: name, max: 1, index: partition}]}}
  ngram: {features: {name: [{levenshtein: name, max: 1, index: ngram}]}}
ladder:
  smoke: [500, 2000]
  small: [10000, 100000, 1000000]
  paper: [10000, 100000, 1000000, 10000000]
most_records:
  ngram: 100000
  partition: 1000000
