settlement:
  blockAfterMonths: 2
