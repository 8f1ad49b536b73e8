package whatif

// AnswerWithin is Answer, with only so many bytes to keep the run's courses in.
var AnswerWithin = answer
